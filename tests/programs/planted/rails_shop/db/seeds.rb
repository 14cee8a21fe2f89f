ActiveRecord::Migration.verbose = false
ActiveRecord::Schema.define do
  create_table :products, force: true do |table|
    table.string :name
    table.text :description
    table.integer :cents
  end
  create_table :orders, force: true do |table|
    table.references :product
    table.integer :quantity
  end
end

materials = %w[oak steel glass wool]
Product.insert_all((1..200).map do |id|
  { id: id, name: "#{materials[id % 4]} lamp #{id}", cents: 500 + id * 37 % 9000,
    description: "A lamp made of #{materials[id % 4]}. " * 8 }
end)
Order.insert_all((1..4000).map { |id| { product_id: id * 7 % 200 + 1, quantity: id % 5 + 1 } })
