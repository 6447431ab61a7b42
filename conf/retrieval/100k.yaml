size: 100000
