mod broker;
mod gateway;
mod migration;
mod pipeline;
