//! Lists the landings that no gate passed: `cargo run --example ungated -- ~/.local/share/lanelog/ledger`

use std::error::Error;
use std::io::Write;

use lanelog::reader::Reader;

#[derive(serde::Deserialize)]
struct Landing {
    target: String,
    to: String,
    proof: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let dir = std::env::args_os().nth(1).ok_or("name a ledger folder")?;
    for record in Reader::open(dir)? {
        let record = record?;
        for event in record.events().iter().filter(|event| event.name() == "landing.completed") {
            let Landing { target, to, proof } = serde_json::from_str(event.json())?;
            if proof != "gated" {
                writeln!(
                    std::io::stdout(),
                    "{} {} {target} {to} {proof}",
                    record.seq(),
                    record.at()
                )?;
            }
        }
    }
    Ok(())
}
