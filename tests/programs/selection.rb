# Defines methods in every way, and calls each a known number of times: selection.rb [early | late]
# With an argument it waits for a line, after or before it has defined them.

SOURCE = <<~'RUBY'
  module Shop; end

  module Sized
    def size = 1
  end

  class Shop::Cart
    include Sized

    def self.open = new
    def total = [1, 2].sum { |item| item }
    def check = raise(ArgumentError)

    class << self
      def close = nil
    end

    define_method(:defined) { 1 }
    class_eval "def evaluated = 1"
    class_exec { def executed = 1 }
    new.total
    close
  end

  Shop::Cart.define_singleton_method(:added, -> { 1 })
  RubyVM::InstructionSequence.compile("class Shop::Cart; def compiled = 1; end", "shop.rb").eval

  class Shelf
    def total = 0
  end

  def outside = Shop::Cart.open
RUBY

def wait
  puts "ready"
  $stdout.flush
  $stdin.gets
end

wait if ARGV == ["late"]
eval(SOURCE, TOPLEVEL_BINDING, "shop.rb")
wait if ARGV == ["early"]
100.times do
  cart = outside
  [cart.total, cart.size, cart.defined, cart.evaluated, cart.executed, Shelf.new.total]
  [cart.compiled, Shop::Cart.added]
  cart.check rescue Shop::Cart.close
  GC.compact if (@rounds = @rounds.to_i + 1) == 50
end
