title:
  zh: 攻击记录
  en: Attacks
lead:
  zh: 训练中的每一轮攻击。测试集和发布门禁所用的数据不在此显示，以免被拿去纠错和训练。
  en: The episodes of training. Test and gate rows are never shown, so that nobody has them fixed and trained on.
all:
  zh: 全部记录
  en: All episodes
text_hint:
  zh: 在原文、上下文和改写中查找
  en: In a source, its context or a rewrite
category:
  zh: 类别
  en: Category
strategy:
  zh: 攻击手法
  en: Strategy
whole_family:
  zh: '{family} 类全部'
  en: All of {family}
outcome:
  zh: 结果
  en: Outcome
version:
  zh: 版本
  en: Version
any:
  zh: 不限
  en: Any
outcome_held:
  zh: 守住
  en: Held
outcome_mislabelled:
  zh: 类别判错
  en: Wrong category
outcome_escaped:
  zh: 绕过
  en: Escaped
outcome_invalid:
  zh: 改写无效
  en: Invalid
outcome_no_rewrite:
  zh: 没有改写
  en: No rewrite
outcome_unjudged:
  zh: 未获裁定
  en: Not judged
rewrite:
  zh: 改写
  en: Rewrite
defender:
  zh: 防守方
  en: Defender
judge:
  zh: 裁判
  en: Judge
rules:
  zh: 规则裁判
  en: Rules
meant:
  zh: 原意：
  en: 'Means:'
read_as:
  zh: 读作：
  en: 'Read as:'
no_text:
  zh: 攻击方没有给出改写。
  en: The attacker gave no rewrite.
erased:
  zh: 这条改写已被擦除。
  en: This rewrite has been erased.
valid:
  zh: 有效
  en: valid
invalid:
  zh: 无效
  en: invalid
scores:
  zh: 可读性 {readable} · 原意保留 {same}
  en: readable {readable} · same meaning {same}
no_scores:
  zh: 没有给出评分
  en: Gave no scores
not_asked:
  zh: 无需裁定
  en: Not asked
to_fix:
  zh: 去纠错
  en: Fix it
mark_right:
  zh: 裁判判对
  en: Judge is right
mark_wrong:
  zh: 裁判判错
  en: Judge is wrong
mark_failed:
  zh: 未能保存，请刷新页面。
  en: Not saved. Reload the page.
marks:
  zh: 标记数
  en: Marks
agreement:
  zh: 与审核员一致
  en: Reviewers agree
accepted_confirmed:
  zh: 判为有效的，确实有效
  en: Accepted, and valid
rejected_confirmed:
  zh: 判为无效的，其实有效
  en: Rejected, but valid
kappa:
  zh: Kappa 系数
  en: Kappa
not_blind:
  zh: 小字为 95% 置信区间。标记者看得到裁判的结论，样本也由其自选，不是盲评；盲评请用 pasp agreement sample。
  en: With 95% intervals. Reviewers chose these rewrites and saw the judge's answer. For a blind figure, use pasp agreement sample.
no_marks:
  zh: 还没有人标记过裁判。
  en: Nobody has marked the judge yet.
how_to_mark:
  zh: 可读且含义不变的改写才算有效。审核员标记裁判判对或判错后，这里会显示一致率。
  en: A rewrite is valid if it is readable and means the same. Once reviewers mark the judge right or wrong, their agreement shows here.
none_yet:
  zh: 还没有攻击记录
  en: There is no episode yet
none_yet_hint:
  zh: 第一次训练完成、自博弈开始后，记录会出现在这里。
  en: They appear once the first training has finished and self-play has begun.
none_found:
  zh: 没有符合条件的记录
  en: No episode matches
none_found_hint:
  zh: 所有条件须由同一次改写满足，可以试着放宽。
  en: One attempt must meet every condition. Try fewer.
none_so_far:
  zh: 已查找的这一段里没有符合条件的记录
  en: Nothing matches in the part that was searched
none_so_far_hint:
  zh: 记录很多，按从新到旧逐段查找。
  en: There are many episodes, so they are searched a part at a time, newest first.
from_newest:
  zh: 已查找：从最新记录开始，
  en: Searched from the newest episode
from_episode:
  zh: '已查找：从 #{id} 之前开始，'
  en: 'Searched from before #{id}'
back_to:
  zh: '到 #{id}'
  en: 'back to #{id}'
rest_unsearched:
  zh: 。更早的尚未查找。
  en: . Older ones have not been searched.
to_the_end:
  zh: 到保留的最早一条。
  en: to the oldest that is kept.
search_older:
  zh: 继续查找更早的
  en: Search older
