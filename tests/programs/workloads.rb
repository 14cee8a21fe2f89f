# Small Ruby programs whose stacks are known. The first argument names one.
def clock = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin
  count = 0
  count += 1 while count < 2000
end

def burn(seconds)
  finish = clock + seconds
  spin while clock < finish
end

def split
  spent = [0, 0, 0]
  100.times do |number|
    unit = 0.001 + number % 7 * 0.00003
    marks = [clock]
    burn(6 * unit) # heavy
    marks << clock
    burn(unit) # light
    marks << clock
    burn(3 * unit) # middling
    (marks << clock).each_cons(2).with_index { |(from, to), part| spent[part] += to - from }
  end
  puts spent
end

def recurse(depth) = depth > 1 ? recurse(depth - 1) : burn(0.6)
def deep(depth) = recurse(depth.to_i)

def alternate(depth)
  [depth].sort_by { depth > 1 ? alternate(depth - 1) : Zlib::Deflate.deflate(NOISE).size }[0]
end

def alternations(depth)
  require "zlib"
  Object.const_set(:NOISE, Random.bytes(100_000))
  alternate(depth.to_i) while clock < 0.7
end

# Prints the stack that Ruby itself sees, and stays there.
def witness
  puts caller_locations.map { |place| "#{place.lineno}\t#{place.label}" }.reverse, ""
  burn(0.2)
end

module Shop
  module Priced
    def price
      "a" =~ /a/
      yield
    end
  end

  class Cart
    include Priced
    @items = 3

    def self.load = new.total

    def total
      price do
        { one: 1 }.each_pair do
          self << 1
        end
      end
    end

    def <<(_item) = Shop.a_long_method_whose_name_is_too_long_to_be_embedded_in_its_string

    define_method(:defined) { rescued }

    def rescued
      raise "no"
    rescue RuntimeError
      witness
    end
  end

  module_eval <<~RUBY, __FILE__, 1000
    def self.a_long_method_whose_name_is_too_long_to_be_embedded_in_its_string
      #{"clock.abs\n" * 300}
      Cart.new.defined
    end
  RUBY
end

def labels = Shop::Cart.load

def leaf_a(number) = number + 1
def middle_a(number) = leaf_a(number) # calls leaf_a
def leaf_b(number, *) = number - 1
def middle_b(number) = leaf_b(number, 1) # calls leaf_b
def leaf_c(number) = number
def through_c(number) = [number].min_by { leaf_c(number) } # calls leaf_c

def short_calls
  number = 0
  while (number += 1) % 1000 != 0 || clock < 2
    middle_a(number) # calls middle_a
    middle_b(number) # calls middle_b
    through_c(number) # calls through_c
  end
end

def squeeze
  noise = Random.bytes(1 << 20)
  Zlib::Deflate.deflate(noise) while clock < 0.3
end

def allocate
  kept = Array.new(200_000) { "text" * 2 }
  finish = clock + 0.2
  GC.start while clock < finish # collects
  kept
end

def in_fiber = burn(0.15)
def in_child = burn(0.15)
def in_ractor = burn(0.15)

def concurrency
  require "zlib"
  Process.wait(fork { in_child })
  Fiber.new { in_fiber }.resume
  thread = Thread.new { squeeze }
  allocate
  thread.join
  ractor = Ractor.new { in_ractor }
  ractor.respond_to?(:join) ? ractor.join : ractor.take
end

# Methods that come and go, while the collector moves the rest. A caller tells which is right.
def churn
  40.times do |number|
    kind = Object.const_set("Kind#{number}", Class.new)
    kind.class_eval("def caller_#{number} = made_#{number}; def made_#{number} = burn(0.008)")
    kind.new.send("caller_#{number}")
    Object.send(:remove_const, "Kind#{number}")
    GC.compact
  end
end

# A reloader: new code in the very places of the old, differing only in its file and class.
def reload
  $stdout.syswrite "ready\n"
  $stdin.gets
  60.times do |number|
    kind = Object.const_set("Kind#{number + 10}", Class.new)
    kind.class_eval("def run = burn(0.008)", "app/gems/file#{number + 10}.rb")
    kind.new.run
    Object.send(:remove_const, kind.name)
    kind = nil
    GC.start
  end
end

send(*ARGV)
