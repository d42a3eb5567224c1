title:
  zh: 阈值
  en: Thresholds
lead:
  zh: 设定可以接受多少正常内容被误报，每个版本的阈值都由此算出。
  en: Say how much benign text may be flagged. Each version's thresholds follow from that.
budgets:
  zh: 误报预算
  en: False-positive budgets
budget_review:
  zh: 送复审或拦截的正常内容（%）
  en: Benign text reviewed or blocked (%)
budget_block:
  zh: 直接拦截的正常内容（%）
  en: Benign text blocked (%)
preview:
  zh: 预览效果
  en: Preview
action:
  zh: 处置
  en: Action
reaches_review:
  zh: 送复审或拦截
  en: Review or block
reaches_block:
  zh: 直接拦截
  en: Block
budget:
  zh: 预算
  en: Budget
threshold:
  zh: 风险阈值
  en: Risk threshold
benign_flagged:
  zh: 误报的正常内容
  en: Benign rows flagged
recall:
  zh: 检出的违规内容
  en: Violations caught
extrapolated:
  zh: 样本不足，阈值为外推值
  en: 'too few rows: extrapolated'
method:
  zh: 按线上版本 v{id} 的校准数据估算：未经变形，不含名单，计入全部类别。
  en: 'Estimated on the calibration rows of the champion, v{id}: as written, with lists off and every category counted.'
no_recall:
  zh: 该版本没有记录违规内容的分数，之后训练的版本会显示召回率。
  en: This version recorded no scores of violations; later ones do.
no_champion:
  zh: 还没有线上版本
  en: There is no champion yet
no_champion_hint:
  zh: 预算可以先保存，有版本上线后即可预览效果。
  en: Budgets can be saved now, and previewed once a version serves.
not_followed:
  zh: 当前策略缺少线上版本的某个类别，因此线上版本仍按旧策略运行。修改要等新模型上线后才生效。
  en: The policy lacks one of the champion's categories, so it serves under its old policy. A change takes effect with the next model.
unsaved:
  zh: 尚未保存：复审预算 {review}%，拦截预算 {block}%。
  en: 'Not saved yet: {review}% to review, {block}% to block.'
save:
  zh: 保存并生效
  en: Save
saved:
  zh: 已保存，审核接口将在几秒内生效。
  en: Saved. The API follows within seconds.
changed_meanwhile:
  zh: 未保存：预览之后，策略已被他人修改。请按最新的预算重新预览。
  en: 'Not saved: someone has changed the policy since your preview. Preview it again.'
bad_budgets:
  zh: 预算须大于 0 且不超过 {most:.0%}，拦截预算不能高于复审预算。
  en: Budgets must be above 0 and at most {most:.0%}, with block no higher than review.
categories:
  zh: 类别与规则
  en: Categories and rules
categories_hint:
  zh: 用 pasp policy show 导出，修改后用 pasp policy apply 应用。
  en: Export them with pasp policy show, and change them with pasp policy apply.
disabled:
  zh: 已停用
  en: disabled
