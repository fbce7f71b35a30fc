twice: 1
twice: 2
