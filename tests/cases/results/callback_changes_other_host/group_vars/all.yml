from_file: []
