size: null
