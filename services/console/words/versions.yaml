title:
  zh: 版本
  en: Versions
lead:
  zh: 只有线上版本处理真实请求，新版本须先通过发布门禁。
  en: Only the champion answers live traffic. A new version must pass the gate first.
pause:
  zh: 暂停自博弈
  en: Pause self-play
resume:
  zh: 恢复自博弈
  en: Resume self-play
now_paused:
  zh: 自博弈已暂停，线上审核不受影响。
  en: Self-play is paused. The API goes on answering.
now_resumed:
  zh: 自博弈已恢复。
  en: Self-play goes on.
paused_by:
  zh: 自博弈已被 {actor} 暂停：
  en: '{actor} paused self-play:'
version:
  zh: 版本
  en: Version
decisions:
  zh: 结论与理由
  en: Decisions and their reasons
gate:
  zh: 发布门禁
  en: The gate
none:
  zh: 还没有版本
  en: No versions yet
none_hint:
  zh: 运行 pasp up 后，监督训练会产生第一个版本。
  en: After pasp up, supervised training makes the first.
state_champion:
  zh: 线上
  en: champion
state_awaiting:
  zh: 待批准
  en: awaits approval
state_rejected:
  zh: 已撤下
  en: rolled back from
state_past_champion:
  zh: 曾上线
  en: past champion
state_refused:
  zh: 未通过
  en: refused
state_held:
  zh: 未上线
  en: held
state_ungated:
  zh: 未评测
  en: not gated
head:
  zh: 最新
  en: head
pinned:
  zh: 已保留
  en: pinned
pruned:
  zh: 文件已清理
  en: files deleted
not_gated:
  zh: 尚未经过门禁。
  en: It has not been to the gate.
restored:
  zh: 训练从 v{id} 重新开始。
  en: Training restarts here from v{id}.
ruling_promoted:
  zh: 上线
  en: Promoted
ruling_awaiting:
  zh: 通过
  en: Passed
ruling_held:
  zh: 暂缓
  en: Held
ruling_refused:
  zh: 未通过
  en: Refused
ruling_invalid:
  zh: 评测无效
  en: Invalid
ruling_restarted:
  zh: 重新训练
  en: Restarted
ruling_approved:
  zh: 批准
  en: Approved
ruling_forced:
  zh: 强制上线
  en: Forced
ruling_rolled_back:
  zh: 回滚
  en: Rolled back
approve:
  zh: 批准上线
  en: Approve
force:
  zh: 强制上线
  en: Force
confirm_force:
  zh: v{id} 未获门禁放行，可能比线上版本更差。仍要让它处理真实请求吗？
  en: The gate has not cleared v{id}, which may be worse than the champion. Serve it anyway?
promoted:
  zh: v{id} 已上线。
  en: v{id} is now the champion.
roll_back:
  zh: 回滚到此
  en: Roll back
roll_back_to:
  zh: 回滚到 v{id}
  en: Roll back to v{id}
confirm_rollback:
  zh: 回滚到 v{id}？在它之后上线的版本将被撤下，训练也会退回。
  en: Roll back to v{id}? Later champions are taken out of service, and training goes back too.
rolled_back:
  zh: 已回滚到 v{id}。
  en: Rolled back to v{id}.
pin:
  zh: 保留
  en: Pin
unpin:
  zh: 取消保留
  en: Unpin
now_pinned:
  zh: v{id} 的文件将一直保留。
  en: The files of v{id} will be kept.
now_unpinned:
  zh: v{id} 不再特别保留。
  en: v{id} is no longer pinned.
start_shadow:
  zh: 影子对比
  en: Shadow
stop_shadow:
  zh: 停止对比
  en: Stop comparing
shadow_started:
  zh: v{id} 开始在真实请求上与线上版本对比，它的判定不会返回给调用方。
  en: v{id} is now compared on live traffic. Callers never see its verdicts.
shadow_stopped:
  zh: 影子对比已停止。
  en: The comparison has stopped.
shadow_of:
  zh: 影子对比：v{id} 与线上版本
  en: 'Shadow: v{id} beside the champion'
running:
  zh: 进行中
  en: running
stopped:
  zh: 已停止
  en: stopped
agreement:
  zh: 判定一致
  en: Same verdict
compared:
  zh: 已对比 {texts} 条，因繁忙跳过 {shed} 条
  en: of {texts} texts; {shed} more were skipped under load
action_changes:
  zh: 处置变化
  en: Actions changed
label_changes:
  zh: 类别变化
  en: Labels changed
nothing_compared:
  zh: 还没有可对比的真实请求。
  en: No live text has been compared yet.
