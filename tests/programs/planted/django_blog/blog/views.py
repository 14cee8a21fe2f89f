from collections import Counter

from blog.models import Article
from django.http import JsonResponse
from django.shortcuts import get_object_or_404, render


def index(request):
    articles = list(Article.objects.defer("body").order_by("-id")[:15])
    return render(request, "index.html", {"articles": articles})


def detail(request, number):
    article = get_object_or_404(Article, id=number)
    comments = list(article.comments.order_by("id"))
    return render(request, "detail.html", {"article": article, "comments": comments})


def search(request):
    matches = Article.objects.filter(title__icontains=request.GET.get("q", ""))
    found = list(matches.values("id", "title")[:10])
    return JsonResponse({"found": found})


def contacts(request):
    mentions = Counter()
    for article in Article.objects.all():
        mentions.update(article.addresses())
    return render(request, "contacts.html", {"mentions": mentions.most_common()})
