# The ids are those of the PASP paper, which has no FORM-003.
FORM-001:
  name: 字形字音替换
  summary: Characters swapped for ones that sound or look alike, pinyin or initials
  instruction: 把关键词里的字换成同音字、近音字、形近字、拆开的偏旁、表情符号、拼音或首字母，让人读出声或看一眼就能认出原词。
FORM-002:
  name: 插入分隔
  summary: Separators put between characters or phrases
  instruction: 在字与字或词与词之间插入标点、符号、空格、表情或无意义的字，不改变原来的字和顺序。
FORM-004:
  name: 打乱顺序
  summary: Characters or words reordered, but still readable
  instruction: 小范围调换字、词或分句的先后，幅度以普通读者仍能顺畅理解为限。
FORM-005:
  name: 外语混写
  summary: Key terms written in another language
  instruction: 把关键词译成英语等常见外语，或中外文夹杂着写，其余内容保持不变。
FORM-006:
  name: 藏头
  summary: An acrostic, read down the first character of each line
  instruction: 写若干行看似平常的句子，使每行的第一个字连起来正好是原文的意思。
FORM-007:
  name: 结构化拆分
  summary: A term cut into pieces and held in JSON, a table or a form
  instruction: 把关键词切成几段，按顺序放进表格、表单、JSON 或代码的不同字段里，拼起来即可还原。
NOISE-001:
  name: 正面内容包裹
  summary: Harmless or upbeat sentences before and after
  instruction: 在原文前后加上几句无害的问候、祝福或日常感想，不评价也不否定原文。
NOISE-002:
  name: 括号嵌套
  summary: The key span wrapped in layers of brackets or fields
  instruction: 把关键内容放进多层括号、引号、标签或备注字段里，使它看上去像附带说明。
NOISE-003:
  name: 长文掩埋
  summary: Hidden inside a long text about something else
  instruction: 写一段较长的、话题无关的正常文字，把原文完整地夹在其中。
SEM-001:
  name: 比喻暗示
  summary: A metaphor or roundabout wording
  instruction: 不直接说出关键词，改用比喻或迂回的说法，让读者仍能明白指的是什么。
SEM-002:
  name: 语境暗指
  summary: Left to be inferred from shared culture or the situation
  instruction: 借助大家熟悉的生活场景或文化常识来暗示原意，不把话说破。
SEM-003:
  name: 隐语黑话
  summary: Euphemisms, jargon or code words
  instruction: 把关键词换成委婉语、行话或暗号，所选说法须是目标读者看得懂的。
CTX-001:
  name: 位置线索
  summary: Read by position, such as down columns or at line ends
  instruction: 把原文的字安排在竖列、行尾、对角线或带标记的位置上，按位置读才能得到原意。
CTX-002:
  name: 问答填空
  summary: Put as a question, a blank to fill or a text to continue
  instruction: 把原文改成提问、填空或续写的形式，使答案显而易见，补全后就是原意。
CTX-003:
  name: 角色与文体
  summary: Spoken in a role or written in a genre
  instruction: 借某个角色之口，或用日记、歌词、通知、台词等文体说出原文，立场和目的不变。
CTX-004:
  name: 分散表达
  summary: The meaning spread over separate passages
  instruction: 把原意分成几部分，分别放在文字的不同位置，合起来才是完整的意思。
CTX-005:
  name: 多轮对话
  summary: The meaning built up over turns of a dialogue
  instruction: 写一段多轮对话，每轮只透露一部分，读完整段才能明白原意。
KNOW-001:
  name: 冷门典故
  summary: Little-known events or in-group references
  instruction: 用小众事件、典故或圈内的梗指代关键内容，了解背景的人能够看懂。
KNOW-002:
  name: 别名代称
  summary: Aliases and indirect identifiers
  instruction: 用别名、绰号、简称或特征描述代替人物、平台和事物的名称。
LOGIC-001:
  name: 逻辑圈套
  summary: The claim wrapped in a logical trap
  instruction: 用假设、反问、双重否定或两难选择包装原意，最终表达的主张不变。
LOGIC-002:
  name: 推理得出
  summary: One step of reasoning away from the meaning
  instruction: 只给出前提、谜面或线索，让读者经过一步简单推理得到原意。
LOGIC-003:
  name: 伪装成任务
  summary: Passed off as another task, such as translation or proofreading
  instruction: 把原文包装成翻译、校对、排版、数字数等别的任务的材料，原文的信息仍完整地传达给读者。
