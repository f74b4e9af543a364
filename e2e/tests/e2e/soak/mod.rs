//! Outages: a short run of `make soak`, and single faults that need a setting of their own.

mod outages;

mod extended {
    #[tokio::test(flavor = "multi_thread")]
    async fn no_record_is_lost_repeated_or_leaked_through_every_kind_of_fault() -> anyhow::Result<()> {
        assert_eq!(causey_e2e::soak::run(1, 32).await?.faults.len(), 32);
        Ok(())
    }
}
