class Product < ActiveRecord::Base
  has_many :orders

  scope :named, ->(words) { where("name LIKE ?", "%#{sanitize_sql_like(words)}%") }

  def price
    cents / 100.0
  end
end
