title:
  zh: 纠错
  en: Fix
