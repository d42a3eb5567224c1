title:
  zh: 纠错
  en: Fix
lead:
  zh: 提交一条漏判或误判的内容，模型会连同它的各种变形一起学会，验证通过后上线。
  en: Give one missed or wrongly blocked post. The model learns it and its disguises, and ships once that is verified.
numbered:
  zh: '纠错 #{id}'
  en: 'Fix #{id}'
back:
  zh: 全部纠错
  en: All fixes
post_field:
  zh: 漏判或误判的内容
  en: The post that was missed or wrongly blocked
context_field:
  zh: 上下文（选填）：标题或所回复的内容
  en: 'Context, if any: the title or comment that it answers'
post:
  zh: 内容
  en: Post
withheld:
  zh: （批准前仅审核员和管理员可见）
  en: (Only reviewers and admins see it before it is approved)
label:
  zh: 正确类别
  en: Right label
give:
  zh: 提交纠错
  en: Fix it
given:
  zh: 已加入队列，将优先训练。
  en: It is queued, and the loop takes it first.
repeated:
  zh: 这条纠错此前已经提交过。
  en: This fix was given before.
approve:
  zh: 批准
  en: Approve
reject:
  zh: 驳回
  en: Reject
was_rejected:
  zh: '已驳回纠错 #{id}。'
  en: 'Fix #{id} is rejected.'
was_undone:
  zh: 已撤销，线上版本不变。
  en: The fix is undone, and the champion stays.
was_rolled_back:
  zh: 已撤销，线上版本已回到 v{version}。
  en: The fix is undone, and v{version} is the champion again.
state:
  zh: 状态
  en: State
given_by:
  zh: 提交人
  en: Given by
given_at:
  zh: 提交时间
  en: Given
changed_at:
  zh: 最近变化
  en: Changed
repeats:
  zh: 重复提交
  en: Repeats
tries:
  zh: 训练轮数
  en: Tries
older:
  zh: 更早的纠错
  en: Older fixes
none:
  zh: 还没有纠错
  en: No fixes yet
none_hint:
  zh: 在本页、复审页、pasp fix 命令或 /v1/feedback 接口提交的纠错都会列在这里。
  en: Those given on this page, in Review, with pasp fix or through /v1/feedback are listed here.
none_here:
  zh: 没有这类纠错
  en: None of this kind
show_all:
  zh: 全部
  en: All
show_waiting:
  zh: 待批准
  en: To approve
show_under_way:
  zh: 进行中
  en: Under way
show_shipped:
  zh: 已上线
  en: Shipped
show_failed:
  zh: 未成功
  en: Failed
state_waiting:
  zh: 待批准
  en: To approve
state_queued:
  zh: 排队中
  en: Queued
state_training:
  zh: 训练中
  en: Training
state_gating:
  zh: 门禁评测中
  en: At the gate
state_shipped:
  zh: 已上线
  en: Shipped
state_failed:
  zh: 未成功
  en: Failed
state_rejected:
  zh: 已驳回
  en: Rejected
state_replaced:
  zh: 已被取代
  en: Replaced
state_undone:
  zh: 已撤销
  en: Undone
channel_cli:
  zh: 命令行
  en: command line
channel_console:
  zh: 控制台
  en: console
channel_api:
  zh: 接口
  en: API
channel_review:
  zh: 复审
  en: review
wait_stopped:
  zh: 训练服务没有运行，纠错正在等待。请运行 pasp up。
  en: The loop is not running, so fixes wait. Start it with pasp up.
wait_paused:
  zh: 训练已暂停，恢复后纠错才会继续。
  en: Play is paused, so fixes wait until it is resumed.
wait_promotion:
  zh: 有版本等待批准。管理员在版本页批准后，它学会的纠错即可上线。
  en: A version awaits approval. What it has learnt ships once an admin promotes it under Versions.
report:
  zh: 纠错前后
  en: Before and after
before:
  zh: 纠错前
  en: Before
after:
  zh: 纠错后
  en: After
verdict:
  zh: 对这条内容的判定
  en: Verdict on the post
not_yet:
  zh: 上线后测量
  en: Measured once it ships
variants:
  zh: 变形判对率
  en: Variants right
variants_hint:
  zh: 新生成且经裁判认可的变形
  en: Fresh disguises that the judge accepts
false_positives:
  zh: 误报率
  en: False positives
false_positives_hint:
  zh: 测试集中的正常内容
  en: Of benign test rows
recall:
  zh: 召回率
  en: Recall
recall_hint:
  zh: 测试集中的违规内容
  en: Of violations among the test rows
report_hint:
  zh: 测量时不使用名单。误报率和召回率的变化也包含同期的其他纠错与训练。
  en: Word lists are off. False positives and recall also reflect other fixes and training in the same time.
no_report:
  zh: 暂无测量结果
  en: Nothing measured
no_report_hint:
  zh: 训练开始时会先测量当前的线上版本。
  en: The champion is measured when training begins.
undo:
  zh: 撤销纠错
  en: Undo
undo_it:
  zh: 撤销
  en: Undo it
undo_cost:
  zh: 线上版本将回到没有学过它的 v{version}，此后的 {champions} 个线上版本及其训练一并撤回。另有 {others} 条已上线的纠错会自动重新训练。
  en: 'v{version}, which never learnt it, serves again, and all training since is dropped. Champions taken back: {champions}. Other fixes that are trained and shipped anew: {others}.'
undo_free:
  zh: 线上版本没有学过它，保持不变。如果训练已经开始，尚未上线的训练会被丢弃。
  en: The champion has not learnt it, and stays. If its training has begun, what has not shipped is dropped.
undo_changed:
  zh: 未撤销：打开页面之后，撤销对线上版本的影响已经改变。请刷新页面，重新确认。
  en: 'Not undone: its effect on the champion has changed since the page was shown. Reload the page.'
unpin:
  zh: 仅停止训练
  en: Only stop training
unpin_cost:
  zh: 不再训练它，也不再作为回归用例。模型已经学到的不会撤回。
  en: It is no longer trained or kept as a regression case. What the model has learnt stays.
note_already_right:
  zh: 线上版本已能判对这条内容及其变形，现已加入回归用例。
  en: The champion already judged the post and its variants rightly. It is now a regression case.
note_protected:
  zh: 内容可能涉及未成年人，只按原文训练，不会被改写。
  en: The post may involve minors, so it is trained as written and never rewritten.
note_contradicts_fix:
  zh: 另一条纠错给这条内容选了不同的类别，以最后批准的为准。
  en: Another fix gives this post another label. The last one approved holds.
note_overrules_row:
  zh: 训练数据中有内容相同但类别不同的一条，已暂停使用。
  en: A training row has this text with another label, and is set aside.
note_was_held_out:
  zh: 留出数据中有与它相似的内容，这些内容不再用于评测。
  en: Held-out rows resemble this post, and no longer measure anything.
note_allow_list:
  zh: 白名单会对模型遮住这条内容的一部分，它仍可能被放行。
  en: The allow list hides a part of this post from the model, so it may pass.
note_deny_list:
  zh: 这条内容命中了黑名单，训练无法改变结果。请先修改名单，再重新提交。
  en: The deny list flags this post whatever the model learns. Change the lists, then give the fix again.
note_untrained_label:
  zh: 模型没有训练过这个类别。请先导入该类别的数据，再重新提交。
  en: The model was trained without this category. Import rows of it, then give the fix again.
note_no_self_play:
  zh: 当前配置不训练模型，请更改 learner.method。
  en: This lineage does not train. Choose another learner.method.
note_from_demo:
  zh: 这条纠错提交于演示期间。再次批准后才会用于你自己的数据。
  en: It was given during the demo. Approve it again to apply it to your own data.
note_weak_variants:
  zh: 这条内容已能判对，但变形判对率未达到目标。
  en: The post is judged rightly, but fewer of its variants than were aimed at.
note_not_learnt:
  zh: 模型在限定的轮数内没有学会。请核对类别，或导入更多类似的内容。
  en: The model did not learn it in the tries allowed. Check its label, or import more posts like it.
note_gate_refused:
  zh: 学过它的版本没有通过发布门禁，原因见版本页。
  en: The gate refused the version that had learnt it. Its reasons are under Versions.
note_jobs_failed:
  zh: 测量任务反复失败，请查看服务日志。
  en: A job that measured it kept failing. See the services' logs.
