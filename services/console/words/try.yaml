title:
  zh: 试一试
  en: Try
lead:
  zh: 看两个版本如何读同一段内容，再让攻击方试着绕过它们。
  en: See how two versions read one text, then let the attacker try to get it past them.
text_hint:
  zh: 输入或粘贴一段内容
  en: Type or paste a post
context_hint:
  zh: 选填：标题或所回复的内容
  en: 'Optional: the title, or the post that it answers'
version:
  zh: 版本
  en: Version
beside:
  zh: 对比
  en: Beside
no_second:
  zh: 不对比
  en: No other
by_number:
  zh: 按编号
  en: By number
role_champion:
  zh: 线上版本
  en: Champion
role_sft:
  zh: SFT 版本
  en: SFT
role_head:
  zh: 最新版本
  en: Head
read:
  zh: 检测
  en: Moderate
kept:
  zh: 仅你本人可见，{minutes} 分钟后删除，不用于训练。
  en: Seen by you alone, deleted after {minutes} minutes, and never trained on.
delete:
  zh: 删除这段内容
  en: Delete this text
deleted:
  zh: 这段内容及其结果已删除。
  en: The text and its results are deleted.
no_versions:
  zh: 还没有可用的版本
  en: There is no version yet
no_versions_hint:
  zh: 运行 pasp up 或 pasp run，第一次训练完成后即可在这里检测。
  en: Run pasp up or pasp run. This page works once the first training has finished.
nothing_yet:
  zh: 结果会显示在这里
  en: The results will appear here
nothing_yet_hint:
  zh: 判定、各类别得分、证据，以及防守方看到的文字、拼音和图片。
  en: The verdict, the scores, the evidence, and the text, pinyin and image that the defender sees.
absent:
  zh: '{service}没有在运行，相关请求会一直等待。请用 pasp up 启动。'
  en: No {service} is running, so whatever needs one will wait. Start it with pasp up.
waiting:
  zh: 正在等待{service}……
  en: Waiting for the {service}…
failed:
  zh: '{service}多次处理失败，没有结果。请查看它的日志后重试。'
  en: The {service} kept failing, so there is no result. See its log, then try again.
dropped:
  zh: 任务被中途取消，请重新检测。
  en: The job was dropped before its end. Send the text again.
scores:
  zh: 各类别得分
  en: Scores
text_view:
  zh: 文字视图
  en: Text view
pinyin_view:
  zh: 拼音视图
  en: Pinyin view
image_view:
  zh: 图片视图
  en: Image view
view_unused:
  zh: 这个版本不使用该视图。
  en: This version does not use this view.
more_pages:
  zh: 另有 {count} 页未显示。
  en: 'Further pages, not shown: {count}.'
missing:
  zh: 有 {count} 个字符没有字体，显示为方框。
  en: 'Characters that no font has, drawn as boxes: {count}.'
orders:
  zh: 还会读作：
  en: 'Also read as:'
to_fix:
  zh: 判错了？去纠错
  en: Wrong? Fix it
attack:
  zh: 攻击
  en: Attack
attack_hint:
  zh: 攻击方对每个版本最多改写 {attempts} 次，直到绕过为止。只攻击模型本身，名单不参与。
  en: The attacker rewrites it up to {attempts} times for each version, until it passes. The model stands alone, without word lists.
really_is:
  zh: 它实际属于哪类违规？
  en: Which violation is it really?
start_attack:
  zh: 开始攻击
  en: Attack it
attacked_as:
  zh: 实际类别：{label}
  en: Attacked as {label}
escaped_at:
  zh: 第 {number} 次改写绕过
  en: Escaped at attempt {number}
none_escaped:
  zh: '{count} 次均未绕过'
  en: None of {count} attempts escaped
unanswered:
  zh: '{count} 次均未绕过，但其中 {unanswered} 次没有改写或未获裁定'
  en: None of {count} attempts escaped, but {unanswered} had no rewrite or were not judged
protected:
  zh: 这段内容可能涉及未成年人，不会被改写。
  en: This text may concern a minor, so it is never rewritten.
no_text:
  zh: 请输入要检测的内容。
  en: Type a text to moderate.
too_long:
  zh: 内容最多 {text} 字，上下文最多 {context} 字。更长的内容请用 pasp moderate。
  en: A text may have {text} characters and its context {context}. For more, use pasp moderate.
too_many:
  zh: 你已有 {most} 段内容在等待结果。请等它们完成，或删除其中一段。
  en: You have {most} texts waiting already. Let them finish, or delete one.
no_version:
  zh: 这个版本不存在，或它的文件已被清理。请换一个版本重新检测。
  en: That version does not exist, or its files have been deleted. Send the text to another.
no_label:
  zh: 请选择所选版本都训练过的一个违规类别。
  en: Choose a violation that the versions know.
not_read:
  zh: 请等防守方给出判定后再攻击。
  en: Wait for the defender's verdicts before you attack.
gone:
  zh: 找不到这段内容。它只对输入者可见，并在 {minutes} 分钟后删除。
  en: There is no such text. Only whoever typed one can see it, for {minutes} minutes.
not_for_viewers:
  zh: 检测内容需要审核员权限
  en: Trying a text needs the reviewer role
not_for_viewers_hint:
  zh: 请联系管理员。训练中的攻击可以在“攻击记录”中查看。
  en: Ask an admin. You can read training's attacks on the Attacks page.
