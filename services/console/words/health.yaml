title:
  zh: 运行概况
  en: Health
