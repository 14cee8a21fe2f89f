# The same as compiling.py, in Ruby.
PADDING = "x" * 3500
$stdout.sync = true

def used = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin
  stop = used + 0.0005
  1000.times {} while used < stop
end

def main
  $stdin.each_char.with_index do |_, number|
    made, name = Class.new, "made_#{number}_#{PADDING}"
    made.class_eval("def #{name} = spin", "/#{PADDING}/made_#{number}.rb", 1)
    made.new.send(name)
    print "."
    sleep 0.004
  end
end

main
