inject_sources = files(
  'survey.c',
)
