settings: {name: web, port: 80}
