//! SLA rules, which Azkaban writes as `job,rule,H:MM,email,kill`.

use serde_json::{Value, json};
use weir_shared::keys;
use weir_shared::run::{Goal, SlaRule};

use super::options::addresses;
use super::params::Params;
use crate::operations::{Error, Result};

/// Every rule has its own copy of the list.
const MOST_ADDRESS_BYTES: usize = 4 << 10;

/// The rules of `group[0]`, `group[1]` and so on. A blank one is left out.
pub fn read(params: &Params, group: &str) -> Result<Vec<SlaRule>> {
    let list = match (params.filled("slaEmails"), params.filled("slaAlerters[email][recipients]")) {
        (Some(_), Some(_)) => return Err(Error::Invalid("give slaEmails or slaAlerters, not both".into())),
        (plain, alerter) => plain.or(alerter).unwrap_or_default(),
    };
    if list.len() > MOST_ADDRESS_BYTES {
        return Err(Error::TooLarge(format!("the SLA addresses may be at most {MOST_ADDRESS_BYTES} bytes")));
    }
    let mut written: Vec<_> = params.group(group).filter(|(_, rule)| !rule.trim().is_empty()).collect();
    written.sort_by_key(|(position, _)| position.parse::<u32>().ok());
    let emails = addresses(list);
    let parse = |(position, text): (&str, &str)| {
        rule(text, &emails).map_err(|cause| Error::Invalid(format!("Invalid SLA rule {group}[{position}]: {cause}")))
    };
    written.into_iter().take(SlaRule::MOST + 1).map(parse).collect()
}

fn rule(text: &str, emails: &[String]) -> std::result::Result<SlaRule, &'static str> {
    // From the right, because a job's name may hold a comma.
    let [kill, alert, duration, goal, job] = text.rsplitn(5, ',').map(str::trim).collect::<Vec<_>>()[..] else {
        return Err("write it as job,rule,H:MM,email,kill");
    };
    let must = match goal {
        "SUCCESS" | "SUCCEED" => Goal::Succeed,
        "FINISH" => Goal::Finish,
        _ => return Err("the rule must be SUCCESS or FINISH"),
    };
    let number = |text: &str| text.parse::<u16>().ok().map(u32::from);
    let minutes = match duration.split_once(':') {
        Some((hours, minutes)) => number(hours).zip(number(minutes)).map(|(hours, minutes)| hours * 60 + minutes),
        // As `slaInfo` gives it.
        None => duration.strip_suffix('m').and_then(|minutes| minutes.parse().ok()),
    };
    let minutes = minutes.filter(|&minutes| minutes > 0).ok_or("the duration must be H:MM, and at least 0:01")?;
    let (alert, kill) = (keys::boolean(alert), keys::boolean(kill));
    if !alert && !kill {
        return Err("it has no action; set email or kill to true");
    }
    let job = (!job.is_empty()).then(|| job.into());
    Ok(SlaRule { job, must, within: Some(format!("{minutes}m")), by: None, alert, kill, emails: emails.into() })
}

/// Azkaban has no way to write a rule with a time of day, so those are left out.
pub fn settings(rules: &[SlaRule]) -> Vec<Value> {
    let setting = |rule: &SlaRule| {
        let seconds = keys::duration(rule.within.as_ref()?).ok()?.as_secs().unsigned_abs();
        let actions = [(rule.alert, "EMAIL"), (rule.kill, "KILL")];
        Some(json!({
            "id": rule.job.as_deref().unwrap_or_default(),
            "rule": if rule.must == Goal::Succeed { "SUCCESS" } else { "FINISH" },
            "duration": format!("{}m", seconds.div_ceil(60)),
            "actions": actions.iter().filter(|(is_set, _)| *is_set).map(|(_, name)| name).collect::<Vec<_>>(),
        }))
    };
    rules.iter().filter_map(setting).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(query: &str) -> Result<Vec<SlaRule>> {
        read(&Params::parse(query).unwrap(), "s")
    }

    #[test]
    fn rules_keep_their_order_and_read_back() {
        let read =
            rules("s[10]=a,b,FINISH,90m,false,true&s[2]=,SUCCEED,1:30,true,false&slaEmails=a@x;b@x A@x").unwrap();
        assert_eq!(read[0].emails, ["a@x", "b@x"]);
        let flow = json!({"id": "", "rule": "SUCCESS", "duration": "90m", "actions": ["EMAIL"]});
        let job = json!({"id": "a,b", "rule": "FINISH", "duration": "90m", "actions": ["KILL"]});
        assert_eq!(settings(&read), [flow, job]);
    }

    #[test]
    fn a_bad_rule_says_what_is_wrong() {
        for (rule, cause) in [
            ("SUCCESS,1:30,true,false", "write it as"),
            (",DONE,1:30,true,false", "SUCCESS or FINISH"),
            (",FINISH,0:00,true,false", "duration"),
            (",FINISH,-1:30,true,false", "duration"),
            (",FINISH,1:30,false,false", "no action"),
        ] {
            let error = rules(&format!("s[0]={rule}")).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
