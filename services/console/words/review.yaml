title:
  zh: 人工复审
  en: Review
