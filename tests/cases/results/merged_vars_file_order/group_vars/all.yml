settings: {port: 80}
