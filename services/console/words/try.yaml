title:
  zh: 试一试
  en: Try
