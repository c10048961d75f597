//! How a worker proposes further work for its plan.

use crate::events::Text;
use crate::limits;

const OPENS: &str = "<follow-up>";
const CLOSES: &str = "</follow-up>";

/// Returns what a worker is told of follow-ups.
pub fn invitation() -> String {
    format!(
        "This task is one of a plan. If you find necessary work that lies outside it, leave that undone and \
         propose it in your final message, between a line `{OPENS}` and a line `{CLOSES}`. Write a brief that \
         stands alone, in under 8,000 characters, with a short first line. The user decides whether it is done."
    )
}

/// Returns a worker's report without the first few follow-ups that it proposes, and those follow-ups. The opening
/// mark must start a line, so a report that only speaks of the marks proposes nothing. One that is over a limit
/// stays in the report.
pub fn take(report: &str) -> (String, Vec<Text>) {
    let fits = |brief: &str| brief.chars().count() <= limits::FOLLOW_UP_CHARS;
    let mut rest = String::new();
    let mut proposed = Vec::new();
    let mut unread = report;
    while let Some((before, after)) = unread.split_once(OPENS) {
        rest += before;
        let starts_line = rest.rsplit('\n').next().is_some_and(|line| line.trim().is_empty());
        match after.split_once(CLOSES) {
            Some((brief, after))
                if starts_line && fits(brief) && proposed.len() < limits::FOLLOW_UPS =>
            {
                if brief.contains(char::is_alphanumeric) {
                    proposed.push(Text::whole(brief.replace('\0', "").trim()));
                }
                unread = after;
            }
            _ => {
                rest += OPENS;
                unread = after;
            }
        }
    }
    (rest + unread, proposed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follow_ups_are_taken_out_of_the_report_and_the_invitation_is_none() {
        let (rest, proposed) = take(
            "Done.\n<follow-up>\nAdd an index\n</follow-up>\n <follow-up> </follow-up>\n<follow-up>cut",
        );
        assert_eq!(rest, "Done.\n\n \n<follow-up>cut");
        assert_eq!(proposed, [Text::new("Add an index")]);
        assert_eq!(take(&invitation()), (invitation(), Vec::new()));
        assert_eq!(take(&"<follow-up>x</follow-up>\n".repeat(9)).1.len(), limits::FOLLOW_UPS);
    }
}
