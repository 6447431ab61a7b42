# @package _global_
suite:
  name: file
  path: null
  target: null
  task: null
  group: null
  time: null
  drop: null
  categorical: null
  sheet: null
  header_row: null
  separator: null
  encoding: null
  decimal: null
  date_order: null
train_rows: null
