/* The ESP32-C3's system timer and random number generator. Registers and fields are
 * named as in ESP-IDF. None of this has run on a chip. */
#include "platform.h"

#define REG(address) (*(volatile uint32_t *)(address))

#define SYSTIMER_UNIT0_OP REG(0x60023004)
#define SYSTIMER_UNIT0_VALUE_HI REG(0x60023040)
#define SYSTIMER_UNIT0_VALUE_LO REG(0x60023044)
#define SYSTIMER_UNIT0_UPDATE (1u << 30)
#define SYSTIMER_UNIT0_VALUE_VALID (1u << 29)
#define TICKS_PER_MILLISECOND 16000u /* from the crystal, whatever the processor's clock */

#define SYSCON_RND_DATA REG(0x600260b0)
/* About 0.25 ms, in which the ADC takes several readings even on the ROM's slow clock. */
#define TICKS_PER_SAMPLE 4000u

enum {
    RTC_CNTL_ANA_CONF = 0x60008034,
    RTC_CNTL_CLK_CONF = 0x60008070,
    RTC_CNTL_SENSOR_CTRL = 0x6000811c,
    ANA_CONFIG = 0x6000e044,
    ANA_CONFIG2 = 0x6000e048,
    SYSTIMER_CONF = 0x60023000,
    SARADC_CTRL = 0x60040000,
    SARADC_CTRL2 = 0x60040004,
    SARADC_FSM_WAIT = 0x6004000c,
    SARADC_SAR_PATT_TAB1 = 0x60040018,
    SARADC_DMA_CONF = 0x60040050,
    SARADC_CLKM_CONF = 0x60040054,
    SYSTEM_PERIP_CLK_EN0 = 0x600c0010,
    SYSTEM_PERIP_RST_EN0 = 0x600c0018
};

/* The ROM's rom_i2c_writeReg_Mask reaches the analog registers. */
typedef void analog_writer(uint8_t block, uint8_t host, uint8_t address, uint8_t msb, uint8_t lsb, uint8_t value);
#define ROM_WRITE_ANALOG ((analog_writer *)0x40001960)

static void set_field(uintptr_t address, unsigned shift, unsigned width, uint32_t value)
{
    const uint32_t mask = ((UINT32_C(1) << width) - 1) << shift;
    REG(address) = (REG(address) & ~mask) | value << shift;
}

static void set_adc_analog_field(uint8_t msb, uint8_t lsb, uint8_t value)
{
    const uint8_t i2c_sar_adc = 0x69, host = 0, address = 7;
    ROM_WRITE_ANALOG(i2c_sar_adc, host, address, msb, lsb, value);
}

static void power_adc(void)
{
    set_field(RTC_CNTL_SENSOR_CTRL, 30, 2, 3); /* FORCE_XPD_SAR */
    set_field(RTC_CNTL_ANA_CONF, 22, 1, 1);    /* SAR_I2C_PU */
    set_field(ANA_CONFIG, 18, 1, 0);           /* I2C_SAR_FORCE_PD */
    set_field(ANA_CONFIG2, 16, 1, 1);          /* I2C_SAR_FORCE_PU */
    set_field(SYSTEM_PERIP_CLK_EN0, 28, 1, 1); /* APB_SARADC_CLK_EN */
    set_field(SYSTEM_PERIP_RST_EN0, 28, 1, 0); /* APB_SARADC_RST */
    set_field(SARADC_CLKM_CONF, 21, 2, 2);     /* CLK_SEL: APB */
    set_field(SARADC_CLKM_CONF, 0, 8, 15);     /* CLKM_DIV_NUM */
    set_field(SARADC_CLKM_CONF, 20, 1, 1);     /* CLK_EN */
    set_field(SARADC_CTRL, 6, 1, 1);           /* SAR_CLK_GATED */
    set_field(SARADC_CTRL, 7, 8, 1);           /* SAR_CLK_DIV */
    set_field(SARADC_CTRL, 27, 2, 3);          /* XPD_SAR_FORCE */
    set_field(SARADC_FSM_WAIT, 0, 8, 5);       /* XPD_WAIT */
    set_field(SARADC_FSM_WAIT, 8, 8, 8);       /* RSTB_WAIT */
    set_field(SARADC_FSM_WAIT, 16, 8, 100);    /* STANDBY_WAIT */
}

static void sample_internal_reference(void)
{
    set_adc_analog_field(1, 0, 0); /* DTEST_RTC */
    set_adc_analog_field(2, 2, 1); /* ENT_TSENS */
    set_adc_analog_field(4, 4, 1); /* SARADC1_ENCAL_REF */
    set_adc_analog_field(6, 6, 1); /* SARADC2_ENCAL_REF */

    set_field(SARADC_SAR_PATT_TAB1, 18, 6, 0x27); /* the first pattern: ADC2, channel 1, most attenuation */
    set_field(SARADC_CTRL, 15, 3, 0);             /* SAR_PATT_LEN: that one alone */
    set_field(SARADC_CTRL2, 0, 1, 0);             /* MEAS_NUM_LIMIT */
    set_field(SARADC_CTRL2, 12, 12, 100);         /* TIMER_TARGET */
    set_field(SARADC_DMA_CONF, 31, 1, 1);         /* APB_ADC_TRANS */
    set_field(SARADC_CTRL2, 24, 1, 1);            /* TIMER_EN */
}

/* With the radio off, the generator is only pseudo-random until the ADC feeds it
 * thermal noise. The RC oscillator is its second source. */
void platform_init(void)
{
    set_field(SYSTEM_PERIP_CLK_EN0, 29, 1, 1); /* SYSTIMER_CLK_EN */
    set_field(SYSTIMER_CONF, 30, 1, 1);        /* TIMER_UNIT0_WORK_EN */
    set_field(RTC_CNTL_CLK_CONF, 6, 1, 0);     /* ENB_CK8M */
    set_field(RTC_CNTL_CLK_CONF, 10, 1, 1);    /* DIG_CLK8M_EN */
    power_adc();
    sample_internal_reference();
}

static uint64_t ticks(void)
{
    SYSTIMER_UNIT0_OP = SYSTIMER_UNIT0_UPDATE;
    while (!(SYSTIMER_UNIT0_OP & SYSTIMER_UNIT0_VALUE_VALID)) {
    }
    return (uint64_t)SYSTIMER_UNIT0_VALUE_HI << 32 | SYSTIMER_UNIT0_VALUE_LO;
}

/* A timer that stands still would let no permit expire. It never leaves this loop,
 * so no request is made. */
bool platform_noise(uint32_t *sample)
{
    for (const uint64_t start = ticks(); ticks() - start < TICKS_PER_SAMPLE;) {
    }
    *sample = SYSCON_RND_DATA;
    return true;
}

uint64_t platform_milliseconds(void)
{
    return ticks() / TICKS_PER_MILLISECOND;
}
