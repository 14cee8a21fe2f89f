# The same as assorted.py, in Ruby, without the child.

class Order
  attr_reader :items

  def initialize(size)
    @items = "x" * size
  end
end

def price(order) = order.items.each_byte.sum

def work(seconds)
  clock = -> { Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) }
  finish = clock.call + seconds
  price(Order.new(30_000)) while clock.call < finish
end

def main
  require "English"
  kept = Array.new(50) { Order.new(1 << 16) }
  thread = Thread.new do
    work(0.1)
    sleep 0.1
  end
  work(0.15)
  thread.join
  GC.start
  work(0.1)
  kept
end

$orders = main
