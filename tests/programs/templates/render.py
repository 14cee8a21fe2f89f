"""Renders a Jinja template for a fifth of a CPU second."""
import os
import time

import jinja2

folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "templates")
template = jinja2.Environment(loader=jinja2.FileSystemLoader(folder)).get_template("shop/cart.html")
end = time.thread_time() + 0.2
while time.thread_time() < end:
    template.render()
