# A small Sinatra page with JSON, a template and a session.
require "erb"
require "json"
require "sinatra/base"

class Shop < Sinatra::Base
  enable :sessions
  template(:page) { "<% items.each do |item| %><li><%= Rack::Utils.escape_html(item['name']) %><% end %>" }

  get("/") do
    session[:visits] = session[:visits].to_i + 1
    items = JSON.parse(JSON.generate((1..40).map { |number| { name: "<#{number}>", price: number } }))
    erb :page, locals: { items: items.sort_by { |item| -item["price"] } }
  end
end

run Shop
