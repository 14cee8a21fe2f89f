class ProductsController < ApplicationController
  def index
    @products = Product.order(:cents).limit(10).to_a
  end

  def show
    @product = Product.find(params[:id])
    @sold = @product.orders.sum(:quantity)
  end

  def search
    found = Product.named(params.fetch(:q, "")).limit(10).to_a
    render json: found.as_json(only: %i[id name cents])
  end
end
