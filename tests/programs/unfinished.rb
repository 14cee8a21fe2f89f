# Makes short calls and then one that never returns: unfinished.rb [wait] [kill | exit]

def serve(seconds, begun = nil)
  begun&.push(true)
  sleep seconds
end

def poll(done)
  sleep 0.001 until done.any?
end

def suspended = Fiber.yield

def main
  3.times do
    serve(0.001)
    poll([true])
  end
  2.times.map { Fiber.new { suspended } }.each(&:resume).then { $fibers = _1 }
  begun = Queue.new
  Thread.new { serve(1000, begun) }
  begun.pop
  sleep 0.3
end

$stdout.sync = true
if ARGV.include?("wait")
  Thread.new { poll([]) }
  sleep 0.01
  puts "ready"
  $stdin.gets
end
main
Process.kill(:KILL, Process.pid) if ARGV.include?("kill")
exit!(0) if ARGV.include?("exit")
puts "stuck"
$stdin.gets
