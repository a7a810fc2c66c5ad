<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<customUI xmlns="http://schemas.microsoft.com/office/2009/07/customui">
  <ribbon>
    <tabs>
      <tab id="costMl" label="Cost ML">
        <group id="estimating" label="Estimate">
          <button id="compare" label="Compare all methods" size="large" imageMso="ChartTypeColumnInsertGallery"
            onAction="CmlRibbon.OnCostMlCommand" screentip="Compare all methods"
            supertip="Select a cell in your table of past programs. Every method is tested on programs that it has not seen, and the report opens as a new workbook."/>
          <menu id="methods" label="Fit one method" size="large" imageMso="ChartTrendline" screentip="Fit one method"
            supertip="Adds a sheet of live formulas for the selected table: the model, estimates with their ranges, the summary and the residuals. A learning curve, or costs adjusted for inflation, give a report.">
            $methods
          </menu>
          <button id="rollup" label="Roll up" size="large" imageMso="AutoSum"
            onAction="CmlRibbon.OnCostMlCommand" screentip="Roll up"
            supertip="Select a cell in your WBS. It is simulated with correlated risk, and the report opens as a new workbook."/>
          <button id="cer" label="Document CER" size="large" imageMso="FileProperties"
            onAction="CmlRibbon.OnCostMlCommand" screentip="Document CER"
            supertip="Select a model cell. Its equation, statistics and valid ranges open as a new workbook, for a reviewer."/>
        </group>
        <group id="checking" label="Check">
          <button id="check" label="Check data" size="large" imageMso="DataValidation"
            onAction="CmlRibbon.OnCostMlCommand" screentip="Check data"
            supertip="Adds a sheet that says how the selected table is read, and what is doubtful in it."/>
          <button id="explain" label="Explain error" size="large" imageMso="ErrorChecking"
            onAction="CmlRibbon.OnCostMlCommand" screentip="Explain error"
            supertip="Says why the selected cell shows an error, and what to do about it."/>
        </group>
        <group id="sharing" label="Workbooks">
          <menu id="templates" label="New from template" size="large" imageMso="FileNew" screentip="New from template"
            supertip="Opens a worked example, or a workbook that is ready for your own table.">
            $templates
          </menu>
          <button id="review" label="Save a copy for reviewers" size="large" imageMso="FileSaveAs"
            onAction="CmlRibbon.OnCostMlCommand" screentip="Save a copy for reviewers"
            supertip="Saves a copy in which the CML_ formulas have become values, so that it needs no add-in. Your own workbook is unchanged."/>
        </group>
        <group id="helping" label="Help">
          <button id="help" label="Help" size="large" imageMso="Help"
            onAction="CmlRibbon.OnCostMlCommand" screentip="Help"
            supertip="Opens a workbook that lists every function, with its arguments and options."/>
        </group>
      </tab>
    </tabs>
  </ribbon>
</customUI>
