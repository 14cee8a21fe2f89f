# Overflows the machine stack, by recursion in C, in each kind of stack. It survives each time.
# The main stack must be limited to 512 KiB.

class Survivor; end

LETTER = "x"
NESTED = 20_000.times.inject([]) { |inner, _| [inner] }

def after_overflow = Survivor.new

# With no hook at all, Ruby hangs or aborts if a heap page fills up just as the stack does. So each
# size of slot gets a new page, which is enough for a small stack. The smallest size comes last.
def start_new_pages
  GC.start
  GC.disable
  [600, 280, 120, 40, 1].each do |bytes|
    pages = GC.stat(:heap_allocated_pages)
    LETTER * bytes while GC.stat(:heap_allocated_pages) == pages
  end
end

def overflow
  start_new_pages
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
