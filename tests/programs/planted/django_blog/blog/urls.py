from blog import views
from django.urls import path

urlpatterns = [
    path("", views.index, name="index"),
    path("articles/<int:number>", views.detail, name="detail"),
    path("search", views.search),
    path("contacts", views.contacts),
]
