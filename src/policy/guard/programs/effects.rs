//! What the functions that inline code calls would do.

use super::source::{self, Invocation};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, listed};
use crate::policy::guard::{Rule, Touch, Verdict, rules};

#[derive(Clone, Copy)]
enum Effect {
    Runs,
    Evaluates,
    Opens,
    Enters,
    Refused(&'static Rule),
    /// It takes a URL.
    Requests,
    /// It takes a host.
    Connects,
    Writes,
    /// Its second argument.
    Copies,
    Moves,
    Removes,
}

/// By the last part of a function's name, or by the whole where that part is too common.
#[rustfmt::skip]
const FUNCTIONS: &[(Effect, &str)] = &[
    (Effect::Evaluates, "eval"),
    (Effect::Runs, "` system popen Popen subprocess.run subprocess.call sp.run run call check_call check_output getoutput \
                    getstatusoutput exec child_process.exec execSync execFile* execv* execl* spawn spawnSync shell_exec \
                    passthru os.execute Open3.* qx"),
    (Effect::Opens, "open fopen openSync File.new"),
    (Effect::Enters, "chdir"),
    (Effect::Refused(rules::SEND), "SMTP SMTP_SSL FTP FTP_TLS SSHClient nodemailer.createTransport"),
    (Effect::Refused(rules::CLOUD), "boto3.client boto3.resource boto3.Session.client boto3.Session.resource"),
    (Effect::Refused(rules::DATABASE), "psycopg.connect psycopg2.connect asyncpg.connect pymysql.connect MySQLdb.connect \
                    mysql.connector.connect pyodbc.connect MongoClient redis.Redis redis.from_url redis.createClient \
                    pg.Client pg.Pool PG.connect"),
    (Effect::Requests, "fetch globalThis.fetch axios got urlopen urlretrieve file_get_contents curl_init URI.open"),
    (Effect::Connects, "HTTPConnection HTTPSConnection create_connection socket.socket.connect net.connect \
                        net.createConnection tls.connect TCPSocket.new fsockopen"),
    (Effect::Writes, "write_text write_bytes writeFile* appendFile* createWriteStream mkdir* makedirs touch chmod* \
                      File.write IO.write file_put_contents FileUtils.mkdir_p to_csv extractall Bun.write writeTextFile*"),
    (Effect::Copies, "shutil.copy* shutil.unpack_archive copyFile* cpSync fs.cp fs.promises.cp symlink* FileUtils.cp*"),
    (Effect::Moves, "shutil.move os.rename os.replace rename renameSync fs.rename fs.promises.rename *Path.rename \
                     File.rename FileUtils.mv"),
    (Effect::Removes, "rmtree os.remove unlink* rmdir* rmSync fs.rm fs.promises.rm Deno.remove* File.delete FileUtils.rm*"),
];

/// As methods, these are mostly somebody's own.
const COMMON: &str = "run call exec fetch rename got";
/// HTTP libraries, and the methods of theirs and of their sessions that make a request.
const CLIENTS: &str = "requests.* httpx.* aiohttp.* urllib3.* axios.* got.* http.* https.* Net.HTTP.* Faraday.* HTTParty.*";
const ASKS: &str = "get head options request stream get_response";
const SENDS: &str = "post put patch delete post_form";
/// Code that names one of these talks to a stand-in.
const MOCKS: &str = "unittest.mock moto respx requests_mock responses.activate nock";

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn effect(name: &str) -> Option<Effect> {
    let last = last_part(name);
    if listed(CLIENTS, name) && (listed(ASKS, last) || listed(SENDS, last)) {
        return Some(Effect::Requests);
    }
    let matches = |(_, names): &&(Effect, &str)| {
        listed(names, name) || (!listed(COMMON, last) && listed(names, last))
    };
    FUNCTIONS.iter().find(matches).map(|(effect, _)| *effect)
}

impl Shell<'_> {
    /// `ticks` says that backticks run a command.
    pub(super) fn code(&mut self, code: &str, ticks: bool) -> Verdict {
        if code.trim() == value::HIDDEN {
            return rules::HIDDEN.deny("decoded or downloaded code");
        }
        let calls = source::invocations(code, ticks, &|name| self.variable(name), |name| {
            effect(name).is_some()
        });
        let is_mocked =
            code.split([' ', '\n', ';', ',', '@', '\'', '"']).any(|word| listed(MOCKS, word));
        // Then an address that cannot be followed is most likely that one.
        let names_local = ["localhost", "127.0.0.1"].iter().any(|host| code.contains(host));
        for call in calls.iter().filter(|call| ticks || call.name != "`") {
            match effect(&call.name) {
                Some(Effect::Requests | Effect::Refused(_)) if is_mocked => {}
                Some(Effect::Requests) => self.requested(call, names_local)?,
                Some(effect) => self.deeper(|it| it.invocation(effect, call))?,
                None => {}
            }
        }
        Ok(())
    }

    fn requested(&self, call: &Invocation, names_local: bool) -> Verdict {
        let last = last_part(&call.name);
        let has_method = listed("request stream", last)
            && listed("GET HEAD OPTIONS POST PUT PATCH DELETE", &call.text(0).to_uppercase());
        let url = call.text(usize::from(has_method));
        let method = if has_method { call.text(0) } else { last };
        let sends = listed(SENDS, &method.to_lowercase()) || (call.has_body && method != "get");
        if url.contains("://") && !listed("php:* file:*", url) {
            self.request(url, sends && !names_local)
        } else if url.starts_with(value::is_gap) && sends && !names_local {
            rules::NETWORK.deny(format!("{}({url})", call.name))
        } else {
            Ok(())
        }
    }

    fn invocation(&mut self, effect: Effect, call: &Invocation) -> Verdict {
        let (first, second) = (call.text(0), call.text(1));
        let is_on_path = listed("write_text write_bytes", last_part(&call.name))
            || (first.is_empty() && call.name.contains('.'));
        let subject = if is_on_path { &call.receiver } else { first };
        match effect {
            Effect::Runs => self.spawned(call),
            Effect::Evaluates => self.code(first, false),
            Effect::Opens => self.opened(call),
            Effect::Enters => {
                self.enter(first);
                Ok(())
            }
            Effect::Refused(rule) => rule.deny(&call.name),
            Effect::Connects if first.ends_with(".sock") => Ok(()),
            // Node's take the port first.
            Effect::Connects if !value::is_known(first) && second.contains('.') => {
                self.request(second, false)
            }
            Effect::Connects | Effect::Requests => self.request(first, false),
            Effect::Writes if call.name.ends_with("extractall") => {
                self.write(if first.is_empty() { "." } else { first }, Touch::Content)
            }
            Effect::Writes => self.write(subject, Touch::Content),
            Effect::Copies => self.write(second, Touch::Content),
            Effect::Moves => {
                self.write(first, Touch::Entry).and_then(|()| self.write(second, Touch::Content))
            }
            Effect::Removes => self.write(subject, Touch::Entry),
        }
    }

    fn opened(&self, call: &Invocation) -> Verdict {
        let is_mode = |text: &str| {
            text.len() <= 3
                && text.contains(['w', 'a', 'x', '+', '>'])
                && text.chars().all(|c| "rwaxbt+>".contains(c))
        };
        let path = match (call.text(0), call.text(1)) {
            (mode, _) if is_mode(mode) && call.name.contains('.') => call.receiver.clone(),
            // Perl's: a handle, and then the mode and the path, together or apart.
            (_, mode) if mode.starts_with('>') => {
                format!("{}{}", mode.trim_matches(['>', ' ']), call.text(2))
            }
            (path, mode) if is_mode(mode) => path.to_owned(),
            _ => return Ok(()),
        };
        self.write(&path, Touch::Content)
    }

    fn spawned(&mut self, call: &Invocation) -> Verdict {
        let mut words = call.arguments.concat();
        if call.name.contains("execv") || call.name.contains("execl") {
            words.drain(..words.len().min(1));
        }
        let ran = match words.first() {
            Some(text) if call.name == "exec" && text.contains('(') => {
                return self.code(text, false);
            }
            Some(text) if text.contains(' ') => self.clone().run_text(text, None),
            _ => self.clone().run(&words, None),
        };
        // The function may be a namesake, and its string no command at all.
        ran.map(drop)
            .or_else(|denial| if denial.rule == rules::SYNTAX { Ok(()) } else { Err(denial) })
    }
}
