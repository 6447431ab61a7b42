size: 1000
