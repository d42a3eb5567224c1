title:
  zh: 数据
  en: Data
lead:
  zh: 用于训练和评测的已标注文本。导入时会自动留出校准、门禁和测试数据。
  en: Labelled texts that train and measure. An import holds some out for calibration, the gate and tests.
upload:
  zh: 上传数据
  en: Upload data
file:
  zh: 文件（XLSX、CSV、TSV、JSON，含文本列和标签列）
  en: File (XLSX, CSV, TSV or JSON, with a text and a label column)
split:
  zh: 用途
  en: Use
origin_train:
  zh: 训练
  en: training
origin_eval:
  zh: 仅评测
  en: reports only
origin_starter:
  zh: 内置语料
  en: starter corpus
label:
  zh: 类别
  en: Label
own_labels:
  zh: 按文件中的标签
  en: as in the file
relabel:
  zh: 文本已存在时，以此文件的标签为准
  en: Where a text is stored already, this file's label replaces its label
options:
  zh: 读取选项
  en: Reading options
automatic:
  zh: 自动识别
  en: automatic
text_column:
  zh: 文本列
  en: Text column
label_column:
  zh: 标签列
  en: Label column
context_column:
  zh: 上下文列
  en: Context column
sheet:
  zh: 工作表
  en: Sheet
encoding:
  zh: 编码
  en: Encoding
preview:
  zh: 预览
  en: Preview
working:
  zh: 正在读取……
  en: Reading…
failed:
  zh: 上传失败。请重新选择文件后再试。
  en: The upload failed. Choose the file again and retry.
too_large:
  zh: 文件不能超过 {mib:g} MiB。更大的文件请用命令行导入。
  en: A file may have {mib:g} MiB. Load a larger one from the command line.
no_file:
  zh: 请先选择文件。
  en: Choose a file first.
not_previewed:
  zh: 文件或选项与预览时不同，请重新预览。
  en: The file or the choices differ from the preview. Preview them again.
too_many_labels:
  zh: 文件里有 {labels:,} 种不同的标签，标签列可能不对。请在“读取选项”中指定。
  en: The file has {labels:,} different labels. Name the right column under Reading options.
unknown_labels:
  zh: 有些标签不在策略中，请为它们选择对应的类别。
  en: Some labels are not in the policy. Choose a category for each.
first_rows:
  zh: 前几行
  en: First rows
spelling:
  zh: 文件中的标签
  en: Label in the file
rows:
  zh: 行数
  en: Rows
meaning:
  zh: 类别
  en: Category
report_relabelled:
  zh: '{rows} 条已有文本将改用此文件的标签。'
  en: 'Stored texts that will take this file''s label: {rows}.'
report_conflicts:
  zh: '{rows} 行文本相同而标签矛盾，将不参与训练和评测。'
  en: 'Rows with the same text but conflicting labels, which will neither train nor measure: {rows}.'
report_overlaps:
  zh: '{rows} 行留出数据与训练数据重复或近似，将不参与评测。'
  en: 'Held-out rows that resemble training data, and will not measure: {rows}.'
report_superseded:
  zh: '{rows} 行内置语料与此文件近似，将不再使用。'
  en: 'Starter rows that resemble these, and will no longer be used: {rows}.'
report_protected:
  zh: '{rows} 行可能涉及未成年人，绝不会被改写或发往外部。'
  en: 'Rows that may involve minors, and will never be rewritten or sent out: {rows}.'
replaces_demo:
  zh: 这是第一批自有训练数据：导入后将重新训练，新模型会取代演示模型。
  en: These are your first training rows. A new model will be trained, and will replace the demo's.
summary:
  zh: 新增 {added:,} 行，已存在 {known:,} 行，文件内重复 {repeated:,} 行。
  en: 'New rows: {added:,}. Stored already: {known:,}. Repeats: {repeated:,}.'
nothing_stored:
  zh: 目前尚未保存任何内容。
  en: Nothing has been stored yet.
import:
  zh: 确认导入
  en: Import
imported:
  zh: 已导入 {added:,} 行，另有 {known:,} 行此前已存在。
  en: 'Rows imported: {added:,}. Stored already: {known:,}.'
stored:
  zh: 已有数据
  en: Stored rows
dataset:
  zh: 文件
  en: File
role_train:
  zh: 训练
  en: Train
role_calibration:
  zh: 校准
  en: Calibration
role_gate:
  zh: 门禁
  en: Gate
role_test:
  zh: 测试
  en: Test
role_excluded:
  zh: 未使用
  en: Unused
none:
  zh: 还没有数据
  en: No rows yet
none_hint:
  zh: 请管理员上传文件，或运行 pasp up 载入内置语料。
  en: An admin can upload a file, or pasp up loads the starter corpus.
report_forgotten:
  zh: '{rows} 行此前已被擦除，不会再次导入。'
  en: 'Rows that were erased before, and will be left out: {rows}.'
