//! The flags that choose a processor, which most commands share.

#[derive(clap::Args, Clone, Debug, Default)]
pub struct TargetFlags {
    /// The processor, such as gfx1100 or gfx90a:xnack+ [default: the one that the input names]
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,

    /// Features to turn on or off, such as +wavefrontsize64,-xnack
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true, value_delimiter = ',')]
    pub mattr: Vec<String>,
}

impl TargetFlags {
    /// Every `--mattr`, joined by commas.
    pub fn features(&self) -> String {
        self.mattr.join(",")
    }

    /// The options of a compilation for this target.
    pub fn options(&self) -> wavesmith::Options {
        let options = wavesmith::Options::new().mattr(&self.features());
        self.mcpu.iter().fold(options, wavesmith::Options::mcpu)
    }
}
