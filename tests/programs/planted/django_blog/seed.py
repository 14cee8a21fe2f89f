"""Creates and fills the blog's database."""
import blog.wsgi  # noqa: F401
from blog.models import Article, Comment
from django.db import connection

TOPICS = ["gardening", "astronomy", "woodworking", "photography"]
SENTENCE = "Notwithstanding considerable disagreement, practitioners recommend {} wholeheartedly. "

with connection.schema_editor() as editor:
    editor.create_model(Article)
    editor.create_model(Comment)
Article.objects.bulk_create(
    Article(id=n, title=f"Notes on {TOPICS[n % 4]}, part {n}",
            body=SENTENCE.format(TOPICS[n % 4]) * 150 + f"Write to author{n % 9}@example.org.")
    for n in range(1, 451))
Comment.objects.bulk_create(
    Comment(article_id=n % 200 + 1, author=f"reader {n % 31}", text="Thanks, that <helped>!")
    for n in range(1000))
