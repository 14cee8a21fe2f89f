# The same as target.py, in Ruby.
GAP_NS = 2000

def measure(seconds)
  last = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  finish = last + (seconds * 1e9).to_i
  gaps = 0
  while last < finish
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
    gaps += now - last if now - last > GAP_NS
    last = now
  end
  gaps
end

def serve
  $stdout.sync = true
  puts "ready"
  while (line = $stdin.gets)
    seconds, count = line.split
    gaps = []
    gaps << measure(seconds.to_f) while gaps.size < count.to_i
    puts gaps.join(" ")
  end
end

# <main>, serve and measure are frames too. Five files share the rest.
levels = ARGV[0].to_i - 3
levels.times do |level|
  callee = level + 1 < levels ? "handle_level_#{level + 1}" : "serve"
  Object.class_eval("def handle_level_#{level} = #{callee}", "/srv/app/part_#{level * 5 / levels}.rb")
end
handle_level_0
