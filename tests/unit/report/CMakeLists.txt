tenure_test(report LINK tenure_report)
