# A small Rails shop. tests/planted.py runs it, with DATA_FOLDER set to a folder to write in.
require_relative "config/application"

Rails.application.initialize!
Rails.application.load_seed
run Rails.application
