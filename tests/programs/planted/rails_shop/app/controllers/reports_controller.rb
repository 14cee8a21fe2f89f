class ReportsController < ApplicationController
  def sales
    @best = Order.revenue_by_product.max_by(10) { |_, revenue| revenue }
  end
end
