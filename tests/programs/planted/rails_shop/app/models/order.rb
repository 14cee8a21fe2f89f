class Order < ActiveRecord::Base
  belongs_to :product

  def self.revenue_by_product
    revenue = Hash.new(0)
    all.each do |order|
      product = Product.find(order.product_id) # planted
      revenue[product.name] += product.price * order.quantity
    end
    revenue
  end
end
