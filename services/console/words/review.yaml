title:
  zh: 人工复审
  en: Review
lead:
  zh: 模型最拿不准、出现次数最多的内容排在最前。按数字键作答。
  en: What the model doubts most and sees most often comes first. Press a digit to answer.
served:
  zh: 线上判定
  en: Served
candidate:
  zh: 影子版本
  en: In shadow
doubt:
  zh: 不确定度
  en: Doubt
seen:
  zh: 出现次数
  en: Times seen
first_seen:
  zh: 首次出现
  en: First seen
skip:
  zh: 跳过
  en: Skip
restore:
  zh: 重看已跳过的 {count} 条
  en: Show the {count} that you skipped
undo:
  zh: 撤销上一条
  en: Undo the last answer
waiting:
  zh: '{count} 条待审'
  en: '{count} waiting'
with_others:
  zh: '{count} 条正由他人处理'
  en: '{count} with others'
answered:
  zh: 你已审 {count} 条
  en: '{count} answered by you'
kept_for:
  zh: 内容保留 {days} 天
  en: texts are kept for {days} days
for_reviewers:
  zh: 这些是用户发布的内容，只有审核员和管理员可以查看。
  en: They are users' posts, so only reviewers and admins see them.
none_for_you:
  zh: 暂时没有你可以处理的内容
  en: Nothing is left for you
none_for_you_hint:
  zh: 其余内容正由他人处理，或已被你跳过。
  en: The rest are with other reviewers, or you skipped them.
empty:
  zh: 没有待审内容
  en: Nothing is waiting
empty_hint:
  zh: 审核接口判为“复审”的内容会自动出现在这里。
  en: Texts that the API sends to review appear here by themselves.
'off':
  zh: 尚未开启线上内容留存
  en: Live texts are not being kept
off_hint:
  zh: 这些是用户的内容，默认不保存。如需在此复审，请在 config.toml 中加入以下设置，然后重启审核接口和控制台：
  en: 'They are your users'' texts, so none is stored by default. To review them here, add this to config.toml, then restart the API and the console:'
off_variable:
  zh: 也可以设置环境变量
  en: Or set the variable
confirmed:
  zh: 已记为“{label}”，与模型一致。
  en: Answered {label}, as the model did.
taught:
  zh: '已记为“{label}”。模型将通过纠错 #{fix} 学习这条内容。'
  en: 'Answered {label}. The model will learn it as fix #{fix}.'
fix_waits:
  zh: '已记为“{label}”。进行中的纠错已达上限，纠错 #{fix} 等待批准。'
  en: 'Answered {label}. Enough fixes are under way, so fix #{fix} waits for approval.'
not_taught:
  zh: 已记为“{label}”，但未生成纠错：内容过长，或等待批准的纠错太多。
  en: 'Answered {label}, but it became no fix: the text is too long, or too many fixes wait for approval.'
skipped:
  zh: 已跳过，留给其他审核员。
  en: Skipped, and left to the others.
lost:
  zh: 这次作答未保存：该内容已有答案、已转给他人或已被删除。
  en: 'That answer was not stored: the text has been answered, passed to someone else or deleted.'
undone:
  zh: 已撤销，请重新作答。
  en: Undone. Answer it again.
fix_stands:
  zh: '已撤销，但纠错 #{fix} 已无法撤回。重新作答后，新的纠错会取代它。'
  en: 'Undone, but it is too late to withdraw fix #{fix}. Your new answer will replace it.'
nothing_to_undo:
  zh: 没有可撤销的答案。
  en: There is no such answer to undo.
unknown_label:
  zh: 当前策略中没有这个类别，或它已停用。请刷新页面。
  en: The policy has no such category, or it is disabled. Reload the page.
