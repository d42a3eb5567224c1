title:
  zh: 名单
  en: Lists
lead:
  zh: 黑名单和白名单无需训练，几秒内生效。
  en: Denied and allowed phrases take effect within seconds, with no training.
add:
  zh: 添加词条
  en: Add phrases
typed:
  zh: 词条（每行一个）
  en: Phrases, one a line
file:
  zh: 或上传文件（TXT、CSV、XLSX）
  en: Or a word list (TXT, CSV or XLSX)
put_on:
  zh: 加入
  en: Put on
deny:
  zh: 黑名单
  en: Deny list
allow:
  zh: 白名单
  en: Allow list
phrase:
  zh: 词条
  en: Phrase
effect:
  zh: 命中后
  en: A hit is
cleared:
  zh: 该片段不计
  en: cleared
since:
  zh: 添加时间
  en: Added
remove:
  zh: 移除
  en: Remove
confirm_remove:
  zh: 移除这个词条？
  en: Remove this phrase?
next:
  zh: 下一页
  en: Next page
none:
  zh: 名单是空的
  en: This list is empty
no_match:
  zh: 没有匹配的词条
  en: No phrase matches
hint_deny:
  zh: 含有黑名单词条（按整词匹配）的内容会被直接拦截。
  en: A text that holds a denied phrase as whole words is blocked.
hint_allow:
  zh: 白名单只放行词条本身，内容的其余部分照常审核。
  en: An allowed phrase clears itself only. The rest of the text is judged as usual.
opposed:
  zh: 其中 {phrases:,} 个词条也在另一份名单上。
  en: 'Phrases that are on the other list too: {phrases:,}.'
single:
  zh: 其中 {phrases:,} 个词条只有一个字，容易造成误拦截。
  en: 'Phrases of a single character, which may block innocent text: {phrases:,}.'
summary:
  zh: 新增 {added:,} 个词条，更新 {known:,} 个。
  en: 'New phrases: {added:,}. Listed already: {known:,}.'
store:
  zh: 确认添加
  en: Add
added:
  zh: 已保存 {phrases:,} 个词条。
  en: 'Phrases saved: {phrases:,}.'
removed:
  zh: 已移除 {phrases:,} 个词条。
  en: 'Phrases removed: {phrases:,}.'
