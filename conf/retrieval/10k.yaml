size: 10000
