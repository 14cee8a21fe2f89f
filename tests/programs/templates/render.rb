# Renders one template in each of two processes, with the engine that ARGV[0] names.
require "logger"
require ARGV[0]

def renderer
  if ARGV[0] == "tilt"
    template = Tilt::ERBTemplate.new("#{__dir__}/views/posts/index.html.erb")
    -> { template.render }
  else
    view = ActionView::Base.with_empty_template_cache.with_view_paths(["#{__dir__}/views"])
    -> { view.render(template: "posts/index") }
  end
end

renderer.call
2.times do |worker|
  Process.wait(fork do
    # A compiled method's name has an object id, which this makes differ between the two.
    worker.times { Object.new.object_id }
    render = renderer
    Thread.new { 20.times { render.call } }.join
  end)
end
