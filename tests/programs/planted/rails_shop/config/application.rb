require "logger"
require "rails"
require "active_record/railtie"
require "action_controller/railtie"
require "action_view/railtie"

module Shop
  class Application < Rails::Application
    data = ENV.fetch("DATA_FOLDER")

    config.load_defaults 6.1
    config.root = File.expand_path("..", __dir__)
    config.cache_classes = true
    config.eager_load = true
    config.cache_store = :memory_store
    config.secret_key_base = "only for tests"
    config.log_level = :info
    config.paths["log"] = "#{data}/production.log"
    config.paths["tmp"] = "#{data}/tmp"
  end
end
