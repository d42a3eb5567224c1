tagline:
  zh: 持续自我加固的中文内容审核
  en: A moderator for Chinese text that hardens itself
manage:
  zh: 版本与策略
  en: Versions and policy
other_language:
  zh: English
  en: 中文
sign_in:
  zh: 登录
  en: Sign in
sign_out:
  zh: 退出
  en: Sign out
name:
  zh: 用户名
  en: Name
password:
  zh: 密码
  en: Password
no_users:
  zh: 还没有任何用户。请在服务器上运行以下命令，创建第一位管理员：
  en: 'There is no user yet. Run this on the server to make the first admin:'
wrong_password:
  zh: 用户名或密码不正确。
  en: The name or the password is wrong.
throttled:
  zh: 失败次数过多，请 {minutes} 分钟后再试。
  en: Too many failures. Try again in {minutes} minutes.
viewer:
  zh: 观察员
  en: viewer
reviewer:
  zh: 审核员
  en: reviewer
admin:
  zh: 管理员
  en: admin
pass:
  zh: 通过
  en: pass
review:
  zh: 复审
  en: review
block:
  zh: 拦截
  en: block
text:
  zh: 内容
  en: Text
context:
  zh: 上下文
  en: Context
plain_reading:
  zh: 实际含义
  en: Plain reading
evidence:
  zh: 证据
  en: Evidence
service_attacker:
  zh: 攻击方
  en: attacker
service_judge:
  zh: 裁判
  en: judge
service_defender:
  zh: 防守方
  en: defender
service_learner:
  zh: 学习器
  en: learner
service_coordinator:
  zh: 协调器
  en: coordinator
error:
  zh: 出错了
  en: Something went wrong
back:
  zh: 返回
  en: Go back
older:
  zh: 更早
  en: Older
newest:
  zh: 回到最新
  en: Newest
search:
  zh: 搜索
  en: Search
cancel:
  zh: 取消
  en: Cancel
choose:
  zh: 请选择
  en: Choose
needs_role:
  zh: 此操作需要{role}权限。请联系管理员。
  en: This needs the {role} role. Ask an admin.
stale_form:
  zh: 表单已过期，或并非来自本控制台。请刷新页面后重试。
  en: The form has expired, or came from another site. Reload the page and try again.
refused:
  zh: 未能完成：{reason}
  en: 'Not done: {reason}'
not_found:
  zh: 找不到这个页面，它可能已被清理。
  en: There is no such page. What it showed may have been deleted.
too_large:
  zh: 提交的内容过大。请缩短内容；大文件请用 pasp import 导入。
  en: That is too large. Shorten the text, or load a large file with pasp import.
bad_request:
  zh: 提交的内容不完整或格式有误，请返回检查。
  en: Something in the request is missing or malformed. Go back and check it.
database_away:
  zh: 暂时连不上数据库，请稍后刷新。审核接口不依赖数据库，不受影响。
  en: The database is not answering. Reload in a moment. The moderation API goes on without it.
broken:
  zh: 控制台出错了，出错位置已记入日志。
  en: The console failed. Its log says where.
