expires: 2030-01-01
