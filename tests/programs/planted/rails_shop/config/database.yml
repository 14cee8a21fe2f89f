production:
  adapter: sqlite3
  database: <%= ENV.fetch("DATA_FOLDER") %>/shop.sqlite3
  pool: 8
  timeout: 5000
