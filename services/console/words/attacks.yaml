title:
  zh: 攻击记录
  en: Attacks
