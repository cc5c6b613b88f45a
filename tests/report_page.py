from hipviewer.study.report.content import compose_report
from hipviewer.study.report.document import report_html
from hipviewer.study.report.redaction import Redactor


def report_page(study, **options):
    return report_html(compose_report(study, Redactor(study), **options))
