# Overflows the machine stack, by recursion in C, in each kind of stack. It survives each time.

class Survivor; end

NESTED = 200_000.times.inject([]) { |inner, _| [inner] }

def after_overflow = Survivor.new

def overflow
  # Ruby itself crashes if it collects while it handles an overflow.
  GC.start
  GC.disable
  yield
rescue SystemStackError
  GC.enable
  Array.new(100) { Object.new }
  GC.start
  after_overflow
  puts "survived"
end

def overflow_twice
  overflow { NESTED.inspect }
  overflow { NESTED.hash }
end

overflow_twice
Thread.new { overflow_twice }.join
Fiber.new { overflow_twice }.resume
