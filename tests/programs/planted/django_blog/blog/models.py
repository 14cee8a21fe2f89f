import re

from django.db import models

ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")


class Article(models.Model):
    title = models.CharField(max_length=100)
    body = models.TextField()

    def addresses(self):
        return ADDRESS.findall(self.body)  # planted


class Comment(models.Model):
    article = models.ForeignKey(Article, models.CASCADE, related_name="comments")
    author = models.CharField(max_length=40)
    text = models.TextField()
